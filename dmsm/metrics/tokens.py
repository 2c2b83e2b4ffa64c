"""Caption tokens as the COCO scorer makes them: Penn Treebank rules, lower case, no punctuation."""

import re
from functools import lru_cache

_ABBREVIATIONS = (
    "mr mrs ms dr drs prof sen rep lt col gen gov adm rev maj sgt cpl pvt capt st ste ave pres "
    "lieut hon brig mt ft jr sr bros blvd rd esq etc inc co cos corp ltd plc dept univ assn intl "
    "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri vs cf al "
    "ala ariz calif colo conn ct fla ga ind kan ky md mich minn mo mont neb nev okla penn tenn "
    "va vt wis wyo bldg sq rt tel est ext"
)
_BRACKETS = dict(zip("()[]{}", ("-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"), strict=True))
_FUSED = {
    "cannot": ("can", "not"),
    "gonna": ("gon", "na"),
    "gotta": ("got", "ta"),
    "wanna": ("wan", "na"),
    "lemme": ("lem", "me"),
    "gimme": ("gim", "me"),
}
_TYPOGRAPHY = str.maketrans(
    {"\u2018": "`", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2026": "..."}
    | {"\u2013": " ", "\u2014": " ", "\u00ad": "", "\u00a3": "#", "\u20ac": "$"}
)
_PIECE = r"(?:[dol]'(?=[^\W_]{2}))?[^\W_]+"
# At each place the longest match wins.
_RULES = [
    re.compile(rule, re.IGNORECASE)
    for rule in (
        r"[a-z]*[a-mo-z](?P<after>n't)",
        r"n't|'(?:[msd]|re|ve|ll)(?![a-z])",
        r"'n'?(?![a-z])|'em|'till?|'cause|'[2-9]0s|'\d\d$|y'(?=[a-z])|ol'|dunkin'|c'mon",
        r"[a-z]+[aeiouy]'[aeiou][a-z]*|(?-i:[A-HJ-XZn])'[a-z]{2,}",
        rf"{_PIECE}(?:[-_]{_PIECE})*",
        r"[^\W\d_][^\W_]*(?:[.!?][^\W\d_][^\W_]*)+",
        r"[a-z0-9][a-z0-9.,]*(?:-(?:[a-z](?:\.[a-z])+\.|[a-z0-9]+))+",
        r"[a-z0-9]+(?:-[a-z]+){0,2}(?:/[a-z0-9]+(?:-[a-z]+){0,2}){1,2}",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        r"(?-i:[A-Z]+(?:[+&][A-Z]+)+|[A-Z]*\$)",
        rf"(?:[a-z](?:\.[a-z])*|{_ABBREVIATIONS.replace(' ', '|')})\.",
        r"(?-i:Mass|Miss|Ill|Wash|Pa|La|Ark|Del|Ore|Tex)\.",
        r"[^\W_]+\.(?=[,;:])",
        r"#[a-z]+|@[a-z_]\w*|[a-z0-9][\w.+-]*@\w+(?:\.\w+)*|https?://\S*[^\s.,!?()\"]",
        r"</?[a-z][\w.:-]*>|[:;=]-?[()](?![a-z0-9])",
        r"-[lr][rsc]b-|[?!]+|\*+|_+|#+|-+|\.{3,}|.",
    )
]
_DROPPED = re.compile(r"""[?!,:;"'`]|\.+|-{1,4}|[^\w\x21-\x7e\xa1-\uffff]""")


@lru_cache(maxsize=2**16)
def _split(chunk: str) -> tuple[str, ...]:
    """The tokens of a run of characters that has no space in it."""
    tokens: list[str] = []
    chunk, at = chunk.translate(_TYPOGRAPHY).replace("&amp;", "&").replace("&apos;", "'"), 0
    if chunk.isalpha():
        return _FUSED.get(chunk.lower(), (chunk.lower(),))
    while at < len(chunk):
        matches = [match for rule in _RULES if (match := rule.match(chunk, at))]
        best = max(matches, key=lambda match: match.end())
        end = best.start("after") if best.groupdict() else best.end()
        token, at = chunk[at:end].lower(), end
        if not _DROPPED.fullmatch(token):
            tokens += _FUSED.get(token) or ["".join(_BRACKETS.get(c, c) for c in token)]
    return tuple(tokens)


def tokenize(caption: str) -> list[str]:
    tokens: list[str] = []
    for chunk in caption.split():
        tokens += _split(chunk)
    if tokens and len(tokens[-1]) == 2 and tokens[-1][1] == ".":
        tokens[-1] = tokens[-1][0]  # a last single letter ends the sentence; it is no initial
    return tokens
