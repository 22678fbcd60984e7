BEGIN {
  for (city = 1; city <= 60000; city++) {
    printf "{\"type\":\"Feature\",\"properties\":{\"name\":\"Saint-\\u00c9tienne %d\",\"region\":\"Upper and Lower Valley\",\"mayor\":null},", city
    printf "\"geometry\":{\"type\":\"Point\",\"coordinates\":[%.5f,%.5f]}}\n", city % 3600 / 10.1 - 180, city % 1700 / 10.3 - 85
  }
}
