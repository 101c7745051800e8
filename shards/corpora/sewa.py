"""SEWA's cross-culture sets from AVEC 2018 and 2019, as action units."""

from pathlib import Path

from wince.shards.corpora.folders import need_folder, read_series
from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.files import visible
from wince.shards.recordings.recording import Corpus, Label, Recording, Scale, ShardOptions

DELAYS_S = {"arousal": 4.0, "valence": 2.8, "liking": 0.0}


def read(root: Path, options: ShardOptions) -> Corpus:
    label_folder, recordings = need_folder(root, "labels"), []
    for table in visible(need_folder(root, "visual_features"), "*.csv"):
        if table.stem.count("_") != 2:
            raise InputError(f"{table}: expected a name such as Train_DE_01.csv. Rename or remove it.")
        split, culture, _ = table.stem.split("_")
        path, labels = label_folder / table.name, {}
        if path.is_file() or split.lower() != "test":
            times_s, columns = read_series(path, skip=1)
            for name, values in zip(DELAYS_S, columns.T, strict=False):
                labels[name] = Label(times_s=times_s.tolist(), values=values.tolist())
        recordings.append(Recording(name=table.stem, subject=table.stem, group=culture, media=table, labels=labels))
    scales = {name: Scale(low=-1, high=1, delay_s=delay_s) for name, delay_s in DELAYS_S.items()}
    return Corpus(recordings=recordings, scales=scales)
