// A small calculator language with exceptions, events, a fractal, and records that go through JSON.
function evaluate(text, scope) {
  var tokens = text.match(/\d+|[a-z]+|\S/g),
    at = 0;
  function atom() {
    var token = tokens[at++];
    if (token === '(') {
      var inner = sum();
      at++;
      return inner;
    }
    if (!isNaN(token)) return Number(token);
    if (!(token in scope)) throw new ReferenceError(token);
    return scope[token];
  }
  function product() {
    for (var value = atom(); ;)
      switch (tokens[at]) {
        case '*':
          at++;
          value *= atom();
          break;
        case '/':
          at++;
          value /= atom();
          break;
        default:
          return value;
      }
  }
  function sum() {
    var value = product();
    while (tokens[at] === '+' || tokens[at] === '-') value += tokens[at++] === '+' ? product() : -product();
    return value;
  }
  return sum();
}

var listeners = { tick: [] },
  heard = 0;
function emit(name) {
  var rest = Array.prototype.slice.call(arguments, 1);
  listeners[name].forEach(function (listener) {
    listener.apply(null, rest);
  });
}
[1, 2, 3].forEach(function (weight) {
  listeners.tick.push(function (a, b) {
    heard += typeof b === 'string' ? weight : a;
  });
});

function inside(size) {
  var count = 0;
  for (var row = 0; row < size; row++)
    for (var column = 0; column < size; column++) {
      var x = 0,
        y = 0,
        step = 0;
      do {
        var next = x * x - y * y + (column * 2.5) / size - 2;
        y = 2 * x * y + (row * 2) / size - 1;
        x = next;
      } while (++step < 40 && x * x + y * y <= 4);
      if (step === 40) count++;
    }
  return count;
}

var total = 0,
  unknown = 0,
  fields = 0;
for (var i = 0; i < 5000; i++) {
  try {
    total += evaluate('(width + ' + i + ') * 3 - ' + (i % 9 ? 'depth' : 'size') + ' / (2 + width)', {
      width: i % 7,
      depth: 12
    });
  } catch (error) {
    unknown += error.message.length;
  }
  var record = JSON.parse(
    JSON.stringify({ id: i, tags: ['a', 'b' + (i % 5)], place: { x: i % 90, open: i % 2 === 0 } })
  );
  for (var key in record) if (Object.prototype.hasOwnProperty.call(record, key)) fields++;
  for (var tick = 0; tick < 4; tick++) emit('tick', tick, tick % 2 ? 'odd' : null);
}
console.log(total.toFixed(2), unknown, fields, heard, inside(150));
