"""Evaluates jobs here, in other processes or on a cluster, always to the same bits."""
