// Where a build's processor time goes, as found by sampling its workloads. Every share is a fraction of the whole time.

export interface TimeProfile {
  /** The whole processor time. */
  seconds: number;
  /** The part of the time that is in the build's own shared libraries. `places` counts it as `own`. */
  inOwnLibraries: number;
  /** The size of the pages of code that have samples, in the own program and the run with the most. It is a lower bound. */
  hotCodeBytes: number;
  /** `where` is `own`, `allocator`, `kernel`, or the file name of another library or program. The shares add up to 1. */
  places: readonly {
    where: string;
    share: number;
    /** A program that runs none of the build's code, such as a shell or a load generator. */
    isOtherProgram?: true;
  }[];
  /**
   * The time in each function, the largest first. A function of the build's own has it without its callees. One of a
   * library has the name under which programs call it, such as `memcmp` for `__memcmp_avx2_movbe`, and includes what it
   * calls in that library. Names are mangled as in the symbol table.
   */
  functions: readonly { name: string; where: string; share: number }[];
}
