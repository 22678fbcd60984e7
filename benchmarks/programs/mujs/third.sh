build/release/mujs workloads/third.js
