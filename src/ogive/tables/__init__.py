"""Describing, comparing and coding the tables that `ogive.readers` opens."""

import sys

from ogive.tables import pickled

sys.modules.update({f"{__name__}.{module}": pickled for module in pickled.FORMER_MODULES})
