CFLAGS = -O2 -Wall

all: tidy-json orders.json cities.json

tidy-json: tidy-json.c

# Sample inputs: one to train on, and another to measure on.
%.json: %.awk
	awk -f $< >$@
