"""Where the recipes and configurations are: inside the package when it is installed, and beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parent
_HOME = PACKAGE if (PACKAGE / "recipes").is_dir() else PACKAGE.parent
RECIPES, CONFIGS = _HOME / "recipes", _HOME / "configs"
