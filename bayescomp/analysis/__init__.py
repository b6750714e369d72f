"""Questions asked of runs: evidences under changed priors, sweeps and odds."""
