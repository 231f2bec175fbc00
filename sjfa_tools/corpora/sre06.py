"""NIST's evaluation of 2006: training (LDC2011S09) and test (LDC2011S10, LDC2012S01)."""

from sjfa_tools.corpora.sre_lists import Evaluation, KeyFile
from sjfa_tools.formats.lists.nist_keys import read_sre06_models, read_sre06_segments

SRE06 = Evaluation(
    "06",
    (
        KeyFile("sre06_model_key*.txt", "--model-key", read_sre06_models, ("train",)),
        KeyFile("sre06_test_seg_key*.txt", "--key", read_sre06_segments, ("test",)),
    ),
    ("1conv4w", "3conv4w", "8conv4w"),
)
