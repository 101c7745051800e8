"""An objective says what a head outputs, and how that is compared with frame labels and with bag labels."""

from wince.shards.plumbing.plugins import Plugins

OBJECTIVES = Plugins(
    "wince.objectives",
    {
        "mse": f"{__name__}.base:MeanSquare",
        "huber": f"{__name__}.base:Huber",
        "ccc": f"{__name__}.base:Concordance",
        "ordinal": f"{__name__}.ordinal:Ordinal",
    },
)
