./glua workloads/third.lua
