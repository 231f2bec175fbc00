"""One condition of a NIST evaluation: its models, its index, and the keys to score it with."""

from sjfa_tools.corpora.listing import GENDERS, Listing
from sjfa_tools.corpora.sre_lists import FOLDERS, Model, SreLists, SreSettings, has_two_channels, speaker_name
from sjfa_tools.formats.lists.nist import IndexLine, Side, read_index
from sjfa_tools.formats.lists.nist_keys import Key, Speech
from sjfa_tools.progress import log
from sjfa_tools.store.data_folder import DataFolder, Trial

_UNKNOWN = Speech((), "", english=False)


def list_trials(lists: SreLists, settings: SreSettings) -> Listing:
    release, (key, missing_keys) = lists.release, lists.key()
    if settings.require_key or settings.language != "all" or len(missing_keys) < len(lists.evaluation.keys):
        release.missing += missing_keys
    models, index = _read_condition(lists, settings)
    withdrawn = lists.withdrawn()
    valid = [
        line
        for line in index
        if not withdrawn.holds(model := line.model.lower(), line.side)
        and key.answers.get((model, line.side), False) is not None
    ]
    if missing_keys:
        log.warning("the trials have no labels, because this is missing: %s", " and ".join(missing_keys))
        scored = valid if settings.language == "all" else []
        index = index if settings.whole_index else valid
        keys = {"trials": _unlabelled(index)}
    else:
        release.leave_out(len(index) - len(valid), "trials that NIST withdrew")
        answers = {line: answer for line in valid if (answer := _answer(key, line)) is not None}
        release.leave_out(len(valid) - len(answers), "trials that the key does not label")
        scored = [line for line in answers if settings.language == "all" or _in_english(key, line)]
        release.leave_out(len(answers) - len(scored), "trials that are not known to be in English")
        index = index if settings.whole_index else scored
        keys = _keys(key, {line: answers[line] for line in scored})
    if not scored:
        raise release.lacking("no trial is left; check the options, and that the keys and lists are of one year")

    spellings = {line.model.lower(): line.model for line in index}
    models = {
        name: model._replace(name=spellings.get(name, model.name))
        for name, model in models.items()
        if settings.whole_index or name in spellings
    }
    needed = {side.file for name in {line.model.lower() for line in scored} for side in models[name].sides}
    folder, sides = _recordings(key, models, index)
    folder.trials.update({"index": _unlabelled(index)} | keys)
    return Listing(folder, sides, needed | {line.side.file for line in scored})


def _read_condition(lists: SreLists, settings: SreSettings) -> tuple[dict[str, Model], list[IndexLine]]:
    """The models and trials of the chosen genders. Each model has one spelling in the index."""
    release, genders = lists.release, GENDERS[settings.gender]
    models: dict[str, Model] = {}
    missing = []
    for gender in genders:
        models |= (found := lists.models(settings.train, gender))
        missing += [] if found else [f"the training list {FOLDERS[gender]}/{settings.train}.trn (--train-list)"]
    paths = lists.indexes(settings.train, settings.test)
    missing += [] if paths else [f"the index {settings.train}-{settings.test}.ndx (--index)"]
    if missing:
        release.missing += missing
        raise release.lacking("lists are missing; give the training and the test release, or name the lists")

    index: dict[IndexLine, None] = {}
    spellings: dict[str, str] = {}
    for path in paths:
        table, lines = read_index(path, has_two_channels(settings.test))
        for row, (model, gender, side) in enumerate(lines):
            if gender in genders:
                if model.lower() not in models:
                    raise table.error(row, f"'{model}' is in no training list; use lists of one year and condition")
                index[IndexLine(spellings.setdefault(model.lower(), model), gender, side)] = None
    release.notes.append(f"listed: {len(models):,} models, {len(index):,} trials")
    return models, list(index)


def _answer(key: Key, line: IndexLine) -> bool | None:
    """Whether a trial is a target, if that is known."""
    model, test = key.models.get(line.model.lower(), _UNKNOWN), key.sides.get(line.side, _UNKNOWN)
    if model.pins and test.pins:
        return model.pins[0] in test.pins
    return key.answers.get((line.model.lower(), line.side))


def _in_english(key: Key, line: IndexLine) -> bool:
    return key.models.get(line.model.lower(), _UNKNOWN).english and key.sides[line.side].english


def _unlabelled(lines: list[IndexLine]) -> list[Trial]:
    return [(line.model, line.side.name, None) for line in lines]


def _keys(key: Key, answers: dict[IndexLine, bool]) -> dict[str, list[Trial]]:
    """'trials', and its parts by language and gender."""
    trials = {line: (line.model, line.side.name, answer) for line, answer in answers.items()}
    english = {line: trial for line, trial in trials.items() if _in_english(key, line)}
    keys: dict[str, list[Trial]] = {}
    for name, chosen in [("trials", trials), ("trials-english", english)]:
        keys[name] = list(chosen.values())
        for gender, word in FOLDERS.items():
            keys[f"{name}-{word}"] = [trial for line, trial in chosen.items() if line.gender == gender]
    return keys


def _recordings(key: Key, models: dict[str, Model], index: list[IndexLine]) -> tuple[DataFolder, dict[str, Side]]:
    """The lists but for the trials. Where a side's speaker is not known, it is a speaker of its own."""
    labels = [
        (side, key.models.get(name, _UNKNOWN).pins, model.gender)
        for name, model in models.items()
        for side in model.sides
    ]
    for side, gender in {line.side: line.gender for line in index}.items():
        speech = key.sides.get(side, _UNKNOWN)
        labels.append((side, speech.pins, speech.gender or gender))
    speakers: dict[str, str] = {}
    genders: dict[str, str] = {}
    for side, pins, gender in labels:
        genders.setdefault(speakers.setdefault(side.name, speaker_name(pins) or f"unknown-{side.name}"), gender)
    enrolment = {model.name: [side.name for side in model.sides] for _, model in sorted(models.items())}
    folder = DataFolder({}, dict(sorted(speakers.items())), dict(sorted(genders.items())), enrolment)
    return folder, {side.name: side for side, _, _ in labels}
