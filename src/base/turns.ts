/** Releases the lock while `work` runs, and then acquires it again. */
export type Aside = <T>(work: () => Promise<T>) => Promise<T>;

/** A mutex for asynchronous tasks. A task may release it for a while, through `aside`, so that slow work overlaps. */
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

  /** Waits for the other tasks' `aside` work. Call it while holding the lock. */
  async othersIdle(): Promise<void> {
    await Promise.allSettled(this.aside);
  }

  /** Acquires the lock, and returns the function that releases it. */
  private wait(): Promise<() => void> {
    const before = this.last;
    let end: () => void;
    this.last = new Promise((resolve) => (end = resolve));
    return before.then(() => end);
  }
}
