./sqlite3 <workloads/third.sql
