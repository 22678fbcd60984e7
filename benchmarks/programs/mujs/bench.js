// Other routines than the training's: queens on a board, a checksum, a search tree and matrices.
function queens(size, row, columns, left, right) {
  if (row === size) return 1;
  var ways = 0;
  for (var column = 0; column < size; column++) {
    var bit = 1 << column;
    if (!((columns | left | right) & bit))
      ways += queens(size, row + 1, columns | bit, (left | bit) << 1, (right | bit) >> 1);
  }
  return ways;
}

function checksum(text, times) {
  var sum = -1;
  while (times--)
    for (var i = 0; i < text.length; i++) {
      sum ^= text.charCodeAt(i);
      for (var bit = 0; bit < 8; bit++) sum = sum & 1 ? (sum >>> 1) ^ 0xedb88320 : sum >>> 1;
    }
  return sum >>> 0;
}

function insert(node, key) {
  if (node === null) return { key: key, left: null, right: null };
  if (key < node.key) node.left = insert(node.left, key);
  else node.right = insert(node.right, key);
  return node;
}
function height(node) {
  return node ? 1 + Math.max(height(node.left), height(node.right)) : 0;
}

function multiply(a, b) {
  return a.map(function (row) {
    return b[0].map(function (_, column) {
      for (var sum = 0, k = 0; k < row.length; k++) sum += row[k] * b[k][column];
      return sum % 1009;
    });
  });
}

var tree = null,
  matrix = [];
for (var i = 0; i < 12000; i++) tree = insert(tree, (i * i * 7919) % 100003);
for (var y = 0; y < 50; y++) for (var x = ((matrix[y] = []), 0); x < 50; x++) matrix[y][x] = x * y + 1;
console.log(
  queens(9, 0, 0, 0, 0),
  checksum('a quick look at the lazy dog', 1500),
  height(tree),
  multiply(multiply(matrix, matrix), matrix)[7][9]
);
