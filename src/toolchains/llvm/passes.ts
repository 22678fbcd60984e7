// LLVM's optional passes. None of them lowers a construct or hardens code, so a program is correct without them.

export interface LlvmPass {
  /** The name in `opt -passes` and `-opt-disable`. */
  name: string;
  /** Its names in timer reports and in older versions. */
  labels: RegExp;
  /** For an LLVM without `-opt-disable`: an option that disables the pass, or else sets its limits so that it does little. */
  ownSwitch?: string;
  /** `-opt-disable` does not accept this name. */
  ungated?: boolean;
  /** It runs before profile counters are placed. */
  early?: boolean;
}

const pass = (name: string, labels: string, ownSwitch?: string, more?: Partial<LlvmPass>): LlvmPass => ({
  name,
  labels: new RegExp(`^(${name}|${labels})(Pass)?$`),
  ownSwitch,
  ...more,
});
const [early, ungated] = [{ early: true }, { ungated: true }];

export const LLVM_PASSES: readonly LlvmPass[] = [
  pass('gvn', 'GVN|Global Value Numbering', '-enable-gvn-memdep=false'),
  pass('slp-vectorizer', 'SLP ?Vectorizer'),
  pass('loop-vectorize', 'LoopVectorize|Loop Vectorization'),
  pass('loop-unroll', 'LoopUnroll|Unroll loops', '-unroll-max-count=1'),
  pass('loop-unroll-full', 'LoopFullUnroll|Unroll loops', '-unroll-full-max-count=1'),
  pass('inline', 'Inliner|Function Integration/Inlining', '-inline-threshold=0', early),
  pass('licm', 'LICM|Loop Invariant Code Motion', '-disable-licm-promotion'),
  pass('dse', 'DSE|Dead Store Elimination', '-dse-memoryssa-scanlimit=0'),
  pass('jump-threading', 'Jump ?Threading', '-jump-threading-threshold=0'),
  pass('simple-loop-unswitch', 'SimpleLoopUnswitch|Unswitch loops', '-unswitch-threshold=0'),
  pass('loop-idiom', 'LoopIdiomRecognize|Recognize loop idioms', '-disable-loop-idiom-all'),
  pass('vector-combine', 'VectorCombine|Optimize scalar/vector ops', '-disable-vector-combine'),
  pass('indvars', 'IndVarSimplify|Induction Variable Simplification'),
  pass('loop-rotate', 'LoopRotate|Rotate Loops'),
  pass('loop-deletion', 'LoopDeletion|Delete dead loops'),
  pass('loop-load-elim', 'Loop ?Load ?Elimination'),
  pass('correlated-propagation', 'CorrelatedValuePropagation|Value Propagation'),
  pass('constraint-elimination', 'ConstraintElimination'),
  pass('reassociate', 'Reassociate( expressions)?'),
  pass('memcpyopt', 'MemCpyOpt|MemCpy Optimization'),
  pass('sccp', 'SCCP'),
  pass('aggressive-instcombine', 'AggressiveInstCombine'),
  pass('ipsccp', 'IPSCCP', undefined, early),
  pass('early-cse', 'Early ?CSE', undefined, early),
  pass('instcombine', 'InstCombine|Combine redundant instructions', undefined, early),
  pass('simplifycfg', 'SimplifyCFG|Simplify the CFG', undefined, early),
  pass('sroa', 'SROA', undefined, early),
  pass('pgo-icall-prom', 'PGOIndirectCallPromotion', '-disable-icp'),
  pass('pgo-memop-opt', 'PGOMemOPSize(Opt)?', '-disable-memop-opt'),
  pass('chr', 'ControlHeightReduction', '-enable-chr=false'),

  pass('loop-reduce', 'Loop Strength Reduction|Induction Variable Users', '-disable-lsr', ungated),
  pass('codegenprepare', 'CodeGen Prepare', '-disable-cgp'),
  pass('consthoist', 'Constant Hoisting', '-disable-constant-hoisting'),
  pass('store-merging', '.* Instruction Selection|[\\w-]+-isel', '-combiner-store-merging=false', ungated),
  pass('machine-scheduler', 'Machine Instruction Scheduler', '-enable-misched=false'),
  pass('postmisched', 'PostRA Machine Instruction Scheduler', '-enable-post-misched=false'),
  pass('post-RA-sched', 'Post RA top-down list latency scheduler', '-disable-post-ra'),
  pass('machine-cse', 'Machine Common Subexpression Elimination', '-disable-machine-cse'),
  pass('early-machinelicm', 'Early Machine Loop Invariant Code Motion', '-disable-machine-licm'),
  pass('machinelicm', 'Machine Loop Invariant Code Motion', '-disable-postra-machine-licm'),
  pass('machine-sink', 'Machine code sinking', '-disable-machine-sink'),
  pass('machine-cp', 'Machine Copy Propagation Pass', '-disable-copyprop'),
  pass('peephole-opt', 'Peephole Optimizations', '-disable-peephole'),
  pass('early-ifcvt', 'Early If-Conversion', '-disable-early-ifcvt'),
  pass('branch-folder', 'Control Flow Optimizer', '-disable-branch-fold'),
  pass('early-tailduplication', 'Early Tail Duplication', '-disable-early-taildup'),
  pass('tailduplication', 'Tail Duplication', '-disable-tail-duplicate'),
  pass('block-placement', 'Branch Probability Basic Block Placement', '-disable-block-placement'),
  pass('stack-coloring', 'Merge disjoint stack slots', '-no-stack-coloring', ungated),
  pass('stack-slot-coloring', 'Stack Slot Coloring', '-disable-ssc'),
  pass('register-coalescer', '(Simple )?Register Coalesc(er|ing)', '-join-liveintervals=false', ungated),
  pass('greedy', 'Greedy Register Allocator', '-regalloc=basic', ungated),
];

export const passNamed = (name: string): LlvmPass | undefined =>
  LLVM_PASSES.find((each) => each.name === name);

/** Required passes that also go through the pass gate, and others that do more than optimize. */
export const NOT_AN_OPTIMIZATION = /^(coro-|lower-|forceattrs|annotation|Invalidate|Require)|-isel$|[ <]/;
