./python workloads/third.py
