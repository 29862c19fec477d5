cat base.yaml > $2/r
