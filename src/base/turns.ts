/** Runs `work` outside the caller's turn, and waits for a new turn after it. */
export type Aside = <T>(work: () => Promise<T>) => Promise<T>;

/** Lets tasks run one at a time, but for the parts that they set aside. */
export class Turns {
  private last = Promise.resolve();
  private readonly aside = new Set<Promise<unknown>>();

  async take<T>(task: (aside: Aside) => Promise<T>): Promise<T> {
    let end = await this.wait();
    try {
      return await task(async (work) => {
        const running = work();
        this.aside.add(running);
        end();
        try {
          return await running;
        } finally {
          this.aside.delete(running);
          end = await this.wait();
        }
      });
    } finally {
      end();
    }
  }

  /** For the task whose turn it is. */
  async othersIdle(): Promise<void> {
    await Promise.allSettled(this.aside);
  }

  /** Gives the function that ends the turn. */
  private wait(): Promise<() => void> {
    const before = this.last;
    let end: () => void;
    this.last = new Promise((resolve) => (end = resolve));
    return before.then(() => end);
  }
}
