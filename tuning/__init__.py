"""Many runs: searches per fold, studies and their tables."""
