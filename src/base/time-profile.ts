// Where a build's processor time goes, as found by sampling its workloads. Every share is a fraction of the whole time.

export interface TimeProfile {
  /** `where` is `own`, `allocator`, `kernel`, or the file name of another library or program. The shares add up to 1. */
  places: readonly { where: string; share: number }[];
  /**
   * The time in each function itself, without its callees, the largest first. A function of a library has the name under
   * which programs call it, such as `memcmp` for `__memcmp_avx2_movbe`. Names are mangled as in the symbol table.
   */
  functions: readonly { name: string; where: string; share: number }[];
}
