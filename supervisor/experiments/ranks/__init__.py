"""The ranks of one parallel job, each supervised apart and then merged."""
