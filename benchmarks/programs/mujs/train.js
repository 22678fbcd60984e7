// A mix of what scripts do: a sieve, objects with methods, words, sorting and closures.
function primes(limit) {
  var crossed = [],
    count = 0;
  for (var i = 0; i <= limit; i++) crossed.push(false);
  for (var n = 2; n <= limit; n++) {
    if (crossed[n]) continue;
    count++;
    for (var multiple = n * 2; multiple <= limit; multiple += n) crossed[multiple] = true;
  }
  return count;
}

function Cart(owner) {
  this.owner = owner;
  this.items = [];
}
Cart.prototype.add = function (name, price) {
  this.items.push({ name: name, price: price });
  return this;
};
Cart.prototype.total = function () {
  return this.items.reduce(function (sum, item) {
    return sum + item.price;
  }, 0);
};
function shop(days) {
  var totals = [];
  for (var day = 0; day < days; day++)
    totals.push(
      new Cart('c' + day)
        .add('tea', (day % 13) / 2)
        .add('jam', (day * 7) % 31)
        .total()
    );
  totals.sort(function (a, b) {
    return b - a;
  });
  return totals[0];
}

function words(count) {
  var seen = {},
    longest = '';
  for (var i = 0; i < count; i++) {
    var parts = ('the ' + ((i * 31) % 503) + 'th Word, of ' + (i % 17)).toLowerCase().split(' ');
    for (var j = 0; j < parts.length; j++) {
      var word = parts[j].replace(/\W/, '');
      seen[word] = (seen[word] || 0) + 1;
      if (word.length > longest.length) longest = word;
    }
  }
  return Object.keys(seen).length + longest;
}

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

console.log(primes(80000), shop(15000), words(9000), fibonacci(25));
