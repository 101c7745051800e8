"""The words that all data shares: a recording, its labels, its subject, and which face is the subject's."""
