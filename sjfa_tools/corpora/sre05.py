"""NIST's evaluation of 2005: training (LDC2011S01) and test (LDC2011S04). Its key is at openslr.org/10."""

from sjfa_tools.corpora.sre_lists import Evaluation, KeyFile
from sjfa_tools.formats.lists.nist_keys import read_sre05_key

SRE05 = Evaluation(
    "05",
    (KeyFile("sre05-key*.txt", "--key", read_sre05_key, ("train", "test")),),
    ("1conv4w", "3conv4w", "8conv4w"),
    key_has_types=False,
)
