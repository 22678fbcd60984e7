./jsonnet workloads/third.jsonnet | cksum
