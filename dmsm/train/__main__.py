"""Train a model.

    python -m dmsm.train [model=dmsm|dssm|cdssm|rdssm|mvdssm] [data.path=PATH] [output=DIR]
                         [text=dssm|cdssm|rdssm|siglip2] [image=resnet50|resnet18|siglip2]
                         [recipe=tuned|paper] [seed=N] [overwrite=true] [name=value ...]

Examples:

    python -m dmsm.train data.path=photos/captions.csv output=runs/mine
    python -m dmsm.train model=cdssm data.path=clicks.csv train.epochs=10

Without data.path it trains on a small generated set. A stopped run resumes when run again.
"""

import shlex
import sys

from dmsm.errors import one_line_errors
from dmsm.printing import print_metrics
from dmsm.train.config import compose


def main(arguments: list[str]) -> None:
    with one_line_errors():
        settings = compose([a for a in arguments if a not in ("-h", "--help")])
        if {"-h", "--help"} & set(arguments):
            print(f"{__doc__}\nThe settings, with these arguments:\n\n{settings.as_yaml()}")
            return

        from dmsm.train.run import train

        if not (result := train(settings)):
            return
        print("\nTest scores")
        print_metrics({"trained": result.metrics["test"], **result.metrics["baselines"]})
        if not result.metrics["learned"]:
            print(
                "\nThis run learned nothing: on val it is no better than chance or than its "
                "untrained start. Check that the pairs belong together, or add more."
            )
        print(
            f"\nThe model is in {result.folder}. Try it:\n\n    dmsm {shlex.join(result.example)}"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
