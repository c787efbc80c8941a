"""Our figures beside OpenSpiel's, measured in one run."""
