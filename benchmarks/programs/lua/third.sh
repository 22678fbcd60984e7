src/lua workloads/third.lua
