"""MV-DSSM's pairs: a user's history, and one more item that they took."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dmsm.data.interactions import read_interactions
from dmsm.data.splits import SPLITS, complete, require_all
from dmsm.evaluation.views import NEGATIVES, Protocol, baselines, mean_mrr, takers
from dmsm.files import fingerprint, write_text
from dmsm.progress import say
from dmsm.runtime import runs
from dmsm.runtime.model import Model
from dmsm.runtime.views import ViewScorer, newest_first, scorer_for
from dmsm.train.settings import Settings
from dmsm.train.task import KnownPairs, Metrics, Task, chance_mrr, weigh_by_rarity
from towers.multiview import Items, MultiView

NEW_TO_DOMAIN = 0.3  # of the pairs hide the item's whole domain from the history


class ViewsTask(Task):
    kind = "views"

    def __init__(self, settings: Settings, path: Path) -> None:
        super().__init__(settings)
        self.data = data = read_interactions(path)
        splits = complete([None] * len(data.users), data.users)
        require_all(splits, data.users, "users")
        self.users = {name: np.flatnonzero(splits == name) for name in SPLITS}
        say(", ".join(f"{name}: {len(users):,} users" for name, users in self.users.items()))
        self.seen = [data.users[at] for at in np.flatnonzero(splits != "test")]
        self.val, self.chance = Protocol(data, self.users["val"]), chance_mrr(1 + NEGATIVES)

        histories = [data.histories[user] for user in self.users["train"]]
        self.groups = np.repeat(self.users["train"], list(map(len, histories)))
        self.targets = np.concatenate(histories)
        self.places = np.concatenate([np.arange(len(history)) for history in histories])
        self.known = KnownPairs(self.groups, self.targets)
        self.pairs_digest = fingerprint(data.texts, data.domain_of.tolist(), self.targets.tolist())
        self.counts = takers(data, self.users["train"])

        words = self.hash_texts(data.texts)
        self.items = Items(words, data.domain_of, np.arange(len(words)) + 1)
        sizes = {"rows": self.hasher.rows, "domains": len(data.domains), "items": len(words)}
        self.add_tower("views", settings.text | sizes | {"_target_": "towers.multiview.MultiView"})
        self.network.popularity[1:] = torch.tensor(np.log1p(self.counts))
        weigh_by_rarity(self.network.user, words)

    @property
    def network(self) -> MultiView:
        network = self.towers["views"]
        assert isinstance(network, MultiView)
        return network

    def forward(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        histories, domain_of = [], self.data.domain_of
        for row, lot in zip(rows, torch.rand(len(rows)).tolist(), strict=True):
            taken = self.data.histories[self.groups[row]]
            shown = domain_of[taken] != domain_of[self.targets[row]]
            if lot > NEW_TO_DOMAIN or not shown.any():
                shown[: self.places[row]] = True  # as in the protocol: the domain up to this item
            histories.append(taken[shown])
        users = self.network.encode_users(self.items, newest_first(histories))
        return users, self.network.encode_items(self.items[self.targets[rows]])

    def related(self, rows: np.ndarray) -> np.ndarray:
        views = self.data.domain_of[self.targets[rows]]
        return self.known.among(rows) | (views[:, None] != views)  # each sample has one view

    def log_prior(self, rows: np.ndarray) -> Tensor:
        return torch.tensor(self.counts[self.targets[rows]], device=self.device).log()

    def scorer(self) -> ViewScorer:
        return ViewScorer(self.network, self.items)

    def validate(self) -> float:
        return mean_mrr(self.val.score(self.scorer(), catalogue=False))

    def finish(self, folder: Path) -> None:
        np.save(folder / runs.ITEM_VECTORS, self.scorer().vectors)
        write_text(folder / runs.CATALOG, json.dumps(vars(self.data), default=np.ndarray.tolist))

    def test(self, model: Model) -> tuple[Metrics, dict[str, Metrics]]:
        assert model.run
        test, plain = (
            Protocol(self.data, self.users["test"]),
            baselines(self.data, self.users["train"], self.val),
        )
        scores = test.score(scorer_for(model.run, self.data, self.data))
        return scores, {name: test.score(scorer) for name, scorer in plain.items()}

    def example(self, data: Path) -> list[str]:
        return ["recommend", "--user", self.data.users[0]]
