"""Speakers to background, dev and eval, and the trials of the last two."""

from collections import Counter, defaultdict, deque
from itertools import chain
from random import Random

from sjfa_tools.corpora.folder import Collection, Entry, FolderSettings
from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.digests import digest
from sjfa_tools.store.data_folder import DataFolder, Trial

type Speakers = dict[str, list[Entry]]

_TRIAL_SHARE, _MAX_TRIAL_SPEAKERS = 0.15, 200
_MAX_MODELS = 6  # of a speaker
_NONTARGETS_A_TARGET = 9
# The least with which every stage of the corpus recipe has something to estimate from.
_MIN_TRIAL_SPEAKERS, _MIN_TRIALS = 4, 10
_MIN_BACKGROUND, _MIN_REPEATS, _MIN_MINUTES = 6, 10, 1


def split(collection: Collection, settings: FolderSettings) -> dict[str, DataFolder]:
    """The data folders background, dev and eval, or an error that says how much more they need."""
    speakers = _by_speaker(collection.entries, settings.seed)
    sets, folders = _sets(speakers, collection, settings), {}
    for name, members in sets.items():
        entries = sorted(chain.from_iterable(members.values()))
        genders = {speaker: collection.genders[speaker] for speaker in sorted(members) if speaker in collection.genders}
        random = Random(digest(settings.seed, name))
        trials = [] if name == "background" else _trials(members, genders, settings.most_trials, random)
        folders[name] = DataFolder(
            {entry.name: entry.place for entry in entries},
            {entry.name: entry.speaker for entry in entries},
            genders,
            {model: [model] for model in sorted({model for model, _, _ in trials})},
            {"trials": trials},
        )
    _require_enough(speakers, sets, folders, settings)
    return folders


def _by_speaker(entries: list[Entry], seed: int) -> Speakers:
    """Both in a seeded order, in which every session gives one recording before any gives a second."""
    taken, ranks = Counter[tuple[str, str]](), {}
    for entry in sorted(entries, key=lambda entry: digest(seed, entry.name)):
        taken[entry.speaker, entry.session] += 1
        ranks[entry] = taken[entry.speaker, entry.session]
    speakers = defaultdict(list)
    for entry in sorted(ranks, key=ranks.__getitem__):
        speakers[entry.speaker].append(entry)
    return {speaker: speakers[speaker] for speaker in sorted(speakers, key=lambda speaker: digest(seed, speaker))}


def _has_sessions(entries: list[Entry]) -> bool:
    return any(entry.session != entries[0].session for entry in entries)


def _targets(entries: list[Entry]) -> list[tuple[Entry, Entry]]:
    """A speaker's pairs of enrolment and test. None is another's reverse."""
    models = enumerate(entries[:_MAX_MODELS], 1)
    return [(model, test) for later, model in models for test in entries[later:] if test.session != model.session]


def _sets(speakers: Speakers, collection: Collection, settings: FolderSettings) -> dict[str, Speakers]:
    """Speakers join dev and eval in pairs of one gender, so that each has an impostor.

    The two draw from opposite ends of the seeded order, so most speakers stay in their set when others are added.
    """
    chosen = dict(collection.sets)
    queues: dict[str, deque[str]] = defaultdict(deque)
    for speaker, entries in speakers.items():
        if speaker not in chosen and _has_sessions(entries):
            queues[collection.genders.get(speaker, "")].append(speaker)
    sizes = {gender: len(queues[gender]) for gender in sorted(queues)}
    share = min(round(_TRIAL_SHARE * len(speakers)), sum(sizes.values()) // 3, _MAX_TRIAL_SPEAKERS)
    wanted = settings.trial_speakers or max(share, _MIN_TRIAL_SPEAKERS)
    for name, take in ("dev", deque.popleft), ("eval", deque.pop):
        taken, targets = Counter[str](), 0
        while name not in collection.sets.values() and (
            taken.total() < wanted or (targets < _MIN_TRIALS and not settings.trial_speakers)
        ):
            count = 1 if taken.total() == settings.trial_speakers - 1 else 2
            if not (open_to := [gender for gender in sizes if len(queues[gender]) >= (count if taken[gender] else 2)]):
                break
            gender = min(
                open_to, key=lambda gender: (count == 1 and not taken[gender], (taken[gender] + 1) / sizes[gender])
            )
            for speaker in [take(queues[gender]) for _ in range(count)]:
                chosen[speaker] = name
                taken[gender] += 1
                targets += len(_targets(speakers[speaker]))
    return {
        name: {speaker: entries for speaker, entries in speakers.items() if chosen.get(speaker, "background") == name}
        for name in ("background", "dev", "eval")
    }


def _trials(speakers: Speakers, genders: dict[str, str], most: int, random: Random) -> list[Trial]:
    """Each model gets nine non-targets for a target, as far as the others of its gender have recordings."""
    pools: dict[str, list[Entry]] = defaultdict(list)
    starts = {}
    for speaker, entries in speakers.items():
        starts[speaker] = len(pool := pools[genders.get(speaker, "")])
        pool += entries
    claimants = max(sum(map(_has_sessions, speakers.values())), 1)
    quota = max(most // (1 + _NONTARGETS_A_TARGET) // claimants, 1)

    trials: dict[frozenset[str], Trial] = {}
    for speaker, entries in speakers.items():
        pool, targets = pools[genders.get(speaker, "")], _targets(entries)
        pairs, others = random.sample(targets, min(quota, len(targets))), len(pool) - len(entries)
        for model, count in Counter(model for model, _ in pairs).items():
            for place in random.sample(range(others), min(_NONTARGETS_A_TARGET * count, others)):
                pairs.append((model, pool[place + len(entries) * (place >= starts[speaker])]))
        for model, test in pairs:
            trials.setdefault(frozenset([model.name, test.name]), (model.name, test.name, test.speaker == speaker))
    return random.sample(list(trials.values()), min(most, len(trials)))


def _require_enough(
    speakers: Speakers, sets: dict[str, Speakers], folders: dict[str, DataFolder], settings: FolderSettings
) -> None:
    background = list(chain.from_iterable(sets["background"].values()))
    minutes = int(sum(entry.seconds for entry in background) / 6) / 10
    needs = [
        ("background", "speakers", _MIN_BACKGROUND, len(sets["background"])),
        (
            "background",
            "recordings besides each speaker's first",
            _MIN_REPEATS,
            len(background) - len(sets["background"]),
        ),
        ("background", "minute of audio", _MIN_MINUTES, minutes),
    ]
    for name in "dev", "eval":
        labels = [same for _, _, same in folders[name].trials["trials"]]
        needs += [
            (
                name,
                "speakers with two or more sessions",
                _MIN_TRIAL_SPEAKERS,
                sum(map(_has_sessions, sets[name].values())),
            ),
            (name, "target trials", _MIN_TRIALS, labels.count(True)),
            (name, "non-target trials", _MIN_TRIALS, labels.count(False)),
        ]
    if lacking := [f"{name} needs {least} {what}, and gets {has:g}" for name, what, least, has in needs if has < least]:
        entries, several = list(chain.from_iterable(speakers.values())), sum(map(_has_sessions, speakers.values()))
        lines = [
            f"too little data: found {len(entries):,} recordings, {sum(entry.seconds for entry in entries) / 60:,.1f} "
            f"minutes, of {len(speakers):,} speakers, {several:,} of them with two or more sessions",
            *lacking,
            f"The least is {_MIN_BACKGROUND + 2 * _MIN_TRIAL_SPEAKERS} speakers with 3 sessions of 4 s each, or "
            f"{_MIN_REPEATS + 2 * _MIN_TRIALS} with 2 sessions; add speakers or sessions",
        ]
        if settings.trial_speakers:
            lines[-1] += ", or change --trial-speakers"
        if several < 2 * _MIN_TRIAL_SPEAKERS <= sum(len(own) > 1 for own in speakers.values()):
            lines[-1] += ". --no-sessions treats each recording as a session, which makes error rates look too good"
        raise SjfaError("\n  ".join(lines))
