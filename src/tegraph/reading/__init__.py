"""From files to tables. A format gives a `Sheet`, and the same steps then tidy every sheet."""
