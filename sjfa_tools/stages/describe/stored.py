"""What each of our own binary files holds, and what made it."""

from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.gmm.tree import Tree
from sjfa_tools.store.calibration import read_calibration
from sjfa_tools.store.llr_function import read_llr_function
from sjfa_tools.store.record import Record
from sjfa_tools.store.roster import opened_roster
from sjfa_tools.store.shards import Shards
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.wmap import read_wmap

type Facts = dict[str, Any]


def tensor_facts(file: TensorFile) -> Facts:
    facts = _FUNCTIONS[file.record.kind](file) if file.record.kind in _FUNCTIONS else model_facts(file.arrays())
    return with_record({"kind": file.record.kind} | facts, file.record)


def with_record(facts: Facts, record: Record | None) -> Facts:
    if not record:
        return facts
    made = {"command": record.command, "program": record.program, "format": record.format, "settings": record.settings}
    return facts | made | {_key(name): part for name, part in record.lineage.items()}


def _key(name: str) -> str:
    return name.lower().replace(" ", "_")


def model_facts(arrays: Arrays) -> Facts:
    facts: Facts = dict(zip(["gaussians", "columns"], arrays["means"].shape, strict=True)) if "means" in arrays else {}
    if "speaker_loadings" in arrays:
        facts |= {f"{term}_rank": arrays[f"{term}_loadings"].shape[2] for term in ("speaker", "session")}
        facts["speaker_weight"] = float(arrays["speaker_weight"][0])
    if "lda_projection" in arrays:
        size = "rank" if "total_loadings" in arrays else "columns"
        facts |= dict(zip([size, "lda_dimensions"], arrays["lda_projection"].shape, strict=True))
    if "ancestors" in arrays:
        tree = Tree(arrays["ancestors"])
        facts |= {"gaussians": tree.ancestors.shape[1], "inner_nodes": sum(tree.sizes), "nodes_by_level": tree.sizes}
    if "levels" in arrays:
        facts["levels_with_factors"] = arrays["levels"][1:].tolist()
        facts["level_shares"] = arrays["level_shares"][1:].round(4).tolist()
    return facts


def _wmap(file: TensorFile) -> Facts:
    """The weights of scores from the impostors' mean to the targets'."""
    wmap = read_wmap(file)
    scores = np.linspace(wmap.impostors.merged()[0][0], wmap.targets.merged()[0][0], 7)
    classes = {
        name: {
            "weights": gmm.weights.tolist(),
            "means": gmm.means[:, 0].tolist(),
            "deviations": gmm.deviations[:, 0].tolist(),
        }
        for name, gmm in [("target_mixture", wmap.targets), ("impostor_mixture", wmap.impostors)]
    }
    return classes | {
        "prior": wmap.prior,
        "scores": scores.round(2).tolist(),
        "weights": wmap(scores.round(2)).round(4).tolist(),
    }


def _calibration(file: TensorFile) -> Facts:
    calibration, details = read_calibration(file), file.record.details
    facts = {"weights": calibration.weights.tolist(), "offset": calibration.offset}
    facts |= {name: details[name] for name in ("targets", "nontargets")}
    for number, system in enumerate(details["systems"], 1):
        parts = {"file": system["name"], "settings": system["settings"]} | system["lineage"]
        facts |= {f"system_{number}_{_key(name)}": part for name, part in parts.items() if part}
    return facts


def _system(file: TensorFile) -> Facts:
    from sjfa_tools.store.features.front_end import front_end_settings  # these two load numba
    from sjfa_tools.store.system import SystemFile

    system = SystemFile(file.path)
    calibrator = read_calibration(system)
    facts = {"fingerprint": file.record.checksum, "encoders": system.encoder_fingerprint, "offset": calibrator.offset}
    for number, (entry, model) in enumerate(zip(system.entries, system.models, strict=True)):
        if "network" in (own := model.arrays()):
            described = {"network": entry["front end"]["fingerprint"], "vad": entry["front end"]["vad"]}
        else:
            front_end = front_end_settings(entry["front end"])
            described = {"front_end": front_end.name, "rate": front_end.sample_rate}
        described |= {"method": entry["method"], "norm": entry["norm"], "cohort": len(own.get("cohort_tests", []))}
        facts[f"subsystem_{number + 1}"] = described | model_facts(own) | {"weight": float(calibrator.weights[number])}
    return facts | _calibration_facts(system.arrays(), file.record.details)


def pretrained_facts() -> Facts:
    from sjfa_tools.store.pretrained import Pretrained  # loads numba

    system = Pretrained()
    facts = {"kind": "system", "fingerprint": system.record.checksum, "encoders": system.encoder_fingerprint}
    return facts | _calibration_facts(system.arrays(), system.record.details)


def _calibration_facts(arrays: Arrays, details: dict[str, Any]) -> Facts:
    facts = {f"calibration_{name}": details[name] for name in ("targets", "nontargets", "cllr") if name in details}
    facts |= {f"population_{number}": own for number, own in enumerate(details.get("populations", []), 1)}
    return facts | {"bounds": list(read_llr_function(arrays, details).bounds)}


def roster_facts(path: Path) -> Facts:
    with opened_roster(path) as file:
        names = list(file.recordings())
        for name in names:
            file.speaker(name)
        return with_record({"kind": "roster", "speakers": sum(len(names) for names, _ in file.sketches())}, file.record)


def shard_facts(shards: Shards) -> Facts:
    shards.verify()
    facts = {"kind": shards.record.kind, "count": len(shards)}
    if shards.record.kind == "vectors":
        facts["columns"] = shards.lineage["encoder"]["columns"]
    else:
        facts |= model_facts(shards.model_file().arrays())
    if shards.record.kind == "statistics":
        rows = np.arange(len(shards))
        frames = round(shards.take("n", rows).sum(dtype=np.float64))
        facts |= {"frames": frames, "log_likelihood": shards.take("log_likelihood", rows).sum() / frames}
    if shards.histories:
        weights = [weight for tests in shards.histories for _, weight, *_ in tests]
        facts |= {"tests_met": len(weights), "their_weight": sum(weights)}
    return with_record(facts, shards.record)


_FUNCTIONS = {"wmap": _wmap, "calibration": _calibration, "system": _system}
