"""The families of models, and the network that puts a head on any of them. No other room knows a family by name."""

from wince.shards.plumbing.plugins import Plugins

DEFAULT_FAMILY = "i3d"
FAMILIES = Plugins(
    "wince.families",
    {
        "i3d": f"{__name__}.i3d.family:I3DFamily",
        "timm": f"{__name__}.timm.family:TimmFamily",
        "dual": f"{__name__}.timm.family:DualFamily",
        "shallow": f"{__name__}.shallow.family:ShallowFamily",
    },
)
