# Other scripts, which it simplifies and minifies.
./shfmt -ln bash -s -mn $(cat workloads/unseen.list) | cksum
