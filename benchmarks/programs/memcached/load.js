// usage: node load.js PORT BATCHES READS_PER_WRITE. Sends pipelined requests over four connections.
const [port, batches, readsPerWrite] = process.argv.slice(2).map(Number);

async function client(number) {
  const { connect } = await import('node:net');
  const requests = Array.from({ length: 400 }, (_, index) => {
    const key = `client${number}:key${(index * 7) % (30 + readsPerWrite * 11)}`;
    const value = 'v'.repeat(8 + (index % 40));
    return index % (readsPerWrite + 1) === 0
      ? `set ${key} 0 0 ${value.length}\r\n${value}\r\n`
      : `get ${key}\r\n`;
  });
  const socket = connect(port, '127.0.0.1');
  socket.end(`${requests.join('').repeat(batches / 4)}quit\r\n`);
  let bytes = 0;
  for await (const chunk of socket) bytes += chunk.length;
  return bytes;
}

Promise.all([0, 1, 2, 3].map(client)).then((sizes) => console.log(sizes.join(' ')));
