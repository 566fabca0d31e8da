"""This package is the side of a process that joins the shared daemon, and leaves all the work to it.

Whoever starts such a process waits for it, so these modules import next to nothing. A connection opens with one line of
JSON each way: a hello with a `kind`, and the daemon's answer. Those lines must stay readable to every later version,
since `stop` and `attach` also reach daemons that were started before an upgrade.
"""
