"""The WSDA paper's figures (Praveen, Granger and Cardinal, FG 2020), shown only beside results on UNBC itself."""

from wince.shards.store.format import Manifest
from wince.trainer.config.settings import Labels
from wince.trainer.scores.table import Table

TABLE_I = Table(
    ("Scenario (Table I: one unnamed test subject)", "PCC", "MAE"),
    [
        ["source", 0.295, 1.630],
        ["target", 0.447, 0.804],
        ["pooled", 0.612, 0.543],
        ["uda", 0.413, 0.874],
        ["wsda", 0.676, 0.774],
        ["supervised-da", 0.812, 0.454],
    ],
)
TABLE_II = Table(
    ("Method (Table II)", "Labels", "Frame PCC", "Frame MAE", "Frame ICC", "Window PCC", "Window MAE", "Window ICC"),
    [
        ["MIR", "weak", 0.350, 0.840, 0.240, 0.630, 0.940, 0.630],
        ["MILBOOST", "weak", 0.280, 1.770, 0.110, 0.380, 1.700, 0.380],
        ["MI-DORF", "weak", 0.400, 0.190, 0.460, 0.670, 0.800, 0.660],
        ["WSDA", "weak", 0.630, 0.714, 0.567, 0.828, 0.647, 0.762],
        ["WSDA-OR (2021 follow-up; second-hand)", "weak", 0.705, 0.530, 0.696, "", "", ""],
        ["BORMIR", "semi", 0.605, 0.821, 0.531, "", "", ""],
        ["LSTM", "full", 0.780, 0.500, "", "", "", ""],
        ["SCN", "full", 0.920, "0.320 (MSE)", 0.750, "", "", ""],
    ],
)


def published_for(kind: str, manifest: Manifest, labels: Labels) -> Table | None:
    """A look-alike in UNBC's layout does not have its subjects and its exact count of frames."""
    subjects, frames = {entry.subject for entry in manifest.recordings}, sum(e.frames for e in manifest.recordings)
    is_unbc = (manifest.layout, len(subjects), frames) == ("unbc", 25, 48398) and {"042-ll042", "101-mg101"} <= subjects
    same_task = manifest.size and labels.label in (None, "pspi") and labels.quantise
    return {"scenarios": TABLE_I, "loso": TABLE_II}.get(kind) if is_unbc and same_task else None
