# Groups, sorts and sums a list of orders.
(map(select(.paid) | {city: .client.city, total: ([.items[] | .count * .price] | add)})
  | group_by(.city) | map({city: .[0].city, orders: length, most: (map(.total) | max)}) | sort_by(-.most)),
(reduce (.[].items[]) as $item ({}; .[$item.sku] += $item.count) | to_entries | .[:20]),
(.[] | .client.name |= ascii_upcase | del(.items[1]))
