// Each scene says "ready" just before it gets stuck.
const shared = new Int32Array(new SharedArrayBuffer(4));

function awaitFlag() {
  while (!Atomics.load(shared, 0));
}

class Pool {
  acquire(attempts) {
    const describe = () => attempts;
    Atomics.wait(shared, 0, 0);
    return describe;
  }
}

const scenes = {
  spins: () => awaitFlag(),
  waits: () => new Pool().acquire(3),
  idles: () => setTimeout(() => {}, 1e6),
};
require("fs").writeSync(1, "ready\n");
scenes[process.argv[2]]();
