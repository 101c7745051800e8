"""The BioVid heat pain database: labelled clips in parts A and B, whole sessions in part C."""

from pathlib import Path

from wince.shards.corpora.folders import find_folder, need_folder, read_series
from wince.shards.plumbing.errors import InputError, raise_all
from wince.shards.recordings.recording import Corpus, Label, Recording, Scale, ShardOptions
from wince.shards.tables.sheets import read_sheets
from wince.shards.video.frames import videos_in

CLIP_S = 5.5
REACTION_S = 1.0
"""Part C lists when each heat began. Parts A and B cut their clips this much later, and so do we."""
UNEXPRESSIVE = {
    "082315_w_60", "082414_m_64", "082909_m_47", "083009_w_42", "083013_w_47", "083109_m_60", "083114_w_55",
    "091914_m_46", "092009_m_54", "092014_m_56", "092509_w_51", "092714_m_64", "100514_w_51", "100914_m_39",
    "101114_w_37", "101209_w_61", "101809_m_59", "101916_m_40", "111313_m_64", "120614_w_61",
}  # fmt: skip


def read(root: Path, options: ShardOptions) -> Corpus:
    parts = [part for name in ("PartA", "PartB", "PartC") if (part := find_folder(root, name))] or [root]
    recordings = []
    for part in parts:
        stimuli = find_folder(part, "stimulus")
        recordings += _read_sessions(part, stimuli) if stimuli else _read_clips(part)
    kept = [one for one in recordings if not (options.expressive_only and one.subject in UNEXPRESSIVE)]
    if options.expressive_only and recordings and len(kept) == len(recordings):
        raise InputError(f"--expressive-only has no effect: {root} holds none of those 20 people. Leave it out.")
    return Corpus(recordings=kept, scales={"heat": Scale(low=0, high=4, classes=True)})


def _read_clips(part: Path) -> list[Recording]:
    table = need_folder(part, "starting_point") / "samples.csv"
    videos = {video.stem: video for video in videos_in(need_folder(part, "video"))}
    recordings, problems = [], []
    for row in next(read_sheets(table, ["subject_name", "class_id", "sample_name"], {})).rows:
        name = row["sample_name"]
        if name not in videos:
            problems.append(f"{table}, line {row.line}: no video named {name}. Unpack the videos again.")
        elif row["class_id"] not in list("01234"):
            problems.append(f"{table}, line {row.line}: 'class_id' must be 0 to 4. Unpack the file again.")
        else:
            label = Label(intervals=((0, None, row.number("class_id")),))
            recordings.append(_recording(part, videos[name], row["subject_name"], label))
    raise_all(problems)
    return recordings


def _read_sessions(part: Path, stimuli: Path) -> list[Recording]:
    """A bag for each heat, and a baseline bag at the end of each pause that is long enough for one."""
    recordings = []
    for video in videos_in(need_folder(part, "video")):
        times_us, levels = read_series(stimuli / f"{video.stem}.csv")
        intervals, free_s, before = [], 0.0, (-CLIP_S, 0.0)
        for time_s, level in zip((times_us / 1e6).tolist(), levels[:, 0].tolist(), strict=True):
            held = level == before[1] and time_s - before[0] < CLIP_S
            before = (time_s, level)
            if level > 0 and not held:
                if time_s - CLIP_S >= free_s:
                    intervals.append((time_s - CLIP_S, time_s, 0.0))
                free_s = time_s + REACTION_S + CLIP_S
                intervals.append((time_s + REACTION_S, free_s, level))
        if not intervals:
            raise InputError(f"{stimuli / video.stem}.csv: it lists no heat. Unpack the file again.")
        recordings.append(_recording(part, video, video.stem, Label(intervals=tuple(intervals))))
    return recordings


def _recording(part: Path, video: Path, subject: str, label: Label) -> Recording:
    name = f"{part.resolve().name}/{video.stem}"
    return Recording(name=name, subject=subject, media=video, labels={"heat": label})
