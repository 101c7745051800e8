"""The UNBC-McMaster shoulder pain archive: folders of frames, PSPI per frame, ratings per video."""

import math
from pathlib import Path

from wince.shards.corpora.folders import find_folder, need_folder
from wince.shards.plumbing.errors import InputError, raise_all
from wince.shards.plumbing.files import visible
from wince.shards.recordings.recording import IMAGE_FPS, Corpus, Label, Recording, Scale, ShardOptions
from wince.shards.tables.units import coded_files
from wince.shards.video.frames import images_in

RATINGS = {"vas": 10, "opr": 5, "aff": 15, "sen": 15}


def read(root: Path, options: ShardOptions) -> Corpus:
    frame_labels = need_folder(root, "Frame_Labels")
    media = need_folder(frame_labels, "FACS") if options.units else need_folder(root, "Images")
    scores, sequence_labels = need_folder(frame_labels, "PSPI"), find_folder(root, "Sequence_Labels")
    rated = {name: found for name in RATINGS if sequence_labels and (found := find_folder(sequence_labels, name))}
    recordings, problems = [], []
    for folder in (video for subject in visible(media, "*/") for video in visible(subject, "*/")):
        place = folder.relative_to(media)
        try:
            labels = {"pspi": _read_pspi(folder, scores / place, options)}
            for name, ratings in rated.items():
                if (path := ratings / f"{place}.txt").is_file():
                    labels[name] = Label(intervals=((0, None, _read_number(path)),))
            recordings.append(Recording(name=folder.name, subject=folder.parent.name, media=folder, labels=labels))
        except InputError as error:
            problems.append(str(error))
    raise_all(problems)
    pspi = Scale(low=0, high=5, levels=(1, 2, 3, 4, 6), circular=options.units)
    scales = {"pspi": pspi} | {name: Scale(low=0, high=RATINGS[name]) for name in rated}
    return Corpus(recordings=recordings, scales=scales)


def _read_pspi(folder: Path, scores: Path, options: ShardOptions) -> Label:
    if options.units:
        names = [path.name for path in coded_files(folder)]
    else:
        names = [f"{image.stem}_facs.txt" for image in images_in(folder)]
    if orphans := sorted({path.name for path in coded_files(scores)} - set(names)):
        raise InputError(f"{scores / orphans[0]}: its frame is missing from {folder}. Unpack the archive again.")
    times_s = [frame / (options.fps or IMAGE_FPS) for frame in range(len(names))]
    return Label(times_s=times_s, values=[_read_number(scores / name) for name in names])


def _read_number(path: Path) -> float:
    try:
        number = float(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path}: missing. Unpack the labels again.") from None
    except ValueError:
        number = math.nan
    if not 0 <= number <= 16:
        raise InputError(f"{path}: expected one number from 0 to 16. Unpack the labels again.")
    return number
