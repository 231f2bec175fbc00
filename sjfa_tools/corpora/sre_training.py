"""A NIST evaluation as training data: each whole side of a call once, with its speaker."""

from sjfa_tools.corpora.listing import GENDERS, Listing, training_listing
from sjfa_tools.corpora.sre_lists import FOLDERS, Model, SreLists, SreSettings, Withdrawn, speaker_name
from sjfa_tools.formats.lists.nist import EVERY_MODEL, Side, read_index
from sjfa_tools.formats.lists.nist_keys import Key
from sjfa_tools.progress import log

type Label = tuple[Side, str, str]  # side, speaker, gender


def list_training(lists: SreLists, settings: SreSettings) -> Listing:
    key, missing_keys = lists.key(settings.part)
    lists.release.missing += missing_keys
    withdrawn = lists.withdrawn()
    labels = _training_sides(lists, key, withdrawn, GENDERS[settings.gender]) if settings.part != "test" else []
    labels += _test_sides(lists, key, withdrawn) if settings.part != "train" else []
    return training_listing(lists.release, labels, settings)


def _training_sides(lists: SreLists, key: Key, withdrawn: Withdrawn, genders: str) -> list[Label]:
    core, *longer = lists.evaluation.whole_conditions
    models: dict[str, Model] = {}
    absent = []
    for gender in genders:
        for condition in [core] if lists.named.get("--train-list") else [core, *longer]:
            models |= (found := lists.models(condition, gender))
            name = f"{FOLDERS[gender]}/{condition}.trn"
            if not found and condition == core:
                lists.release.missing.append(f"the training list {name} (--train-list)")
            elif not found:
                absent.append(name)
    if absent:
        log.warning("the sides of these training lists are left out, as they were not found: %s", ", ".join(absent))

    # The error list does not say which side of a model is at fault.
    faulty = {side for name in withdrawn.models & models.keys() for side in models[name].sides}
    lists.release.leave_out(len(faulty), "sides of models that NIST withdrew")
    return [
        (side, speaker_name(key.models[name].pins) if name in key.models else "", model.gender)
        for name, model in models.items()
        for side in model.sides
        if side not in faulty
    ]


def _test_sides(lists: SreLists, key: Key, withdrawn: Withdrawn) -> list[Label]:
    sides = {side: speech for side, speech in sorted(key.sides.items()) if speech.whole}
    if not lists.evaluation.key_has_types:
        files = _whole_test_files(lists)
        sides = {side: speech for side, speech in sides.items() if side.file in files}

    # A test that is withdrawn for its own speaker's model may be a copy of that model's training call.
    pairs = withdrawn.pairs | {(model, side.file) for (model, side), answer in key.answers.items() if answer is None}
    doubts = {(file, key.models[model].pins) for model, file in pairs if model in key.models}
    valid = {
        side: speech
        for side, speech in sides.items()
        if (EVERY_MODEL, side.file) not in pairs and (side.file, speech.pins) not in doubts
    }
    lists.release.leave_out(len(sides) - len(valid), "test sides that NIST withdrew")

    first: dict[tuple[object, ...], Label] = {}
    for side, speech in valid.items():
        identity = (speech.call, speech.pins) if speech.pins and speech.call.strip("-x") else side
        first.setdefault(identity, (side, speaker_name(speech.pins), speech.gender))
    lists.release.leave_out(len(valid) - len(first), "further copies of a side")
    return list(first.values())


def _whole_test_files(lists: SreLists) -> set[str]:
    core = lists.evaluation.whole_conditions[0]
    trains = [core] if lists.named.get("--index") else lists.evaluation.whole_conditions
    paths = [path for train in trains for path in lists.indexes(train, core)]
    if not paths:
        lists.release.missing.append(f"the index {core}-{core}.ndx (--index)")
    return {line.side.file for path in paths for line in read_index(path, two_channels=True)[1]}
