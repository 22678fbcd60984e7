// Generates two executables that start another program and exit with its status: a shim and a keeper. Windows has no
// `#!`, cargo and Ninja find only an .exe, and the user may have no compiler that could build one.
import { assemble, type AssemblyLine } from './image.js';

const wide = (text: string) => Buffer.from(`${text}\0`, 'utf16le');
const call = (name: string) => `ff 15 <${name}>`;
const hex32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer).toString('hex');

const BEGIN = [
  '48 83 ec 58', //            sub  rsp, 0x58            room for ten arguments
  '48 8d 0d <startup>', //     lea  rcx, [startup]       the child gets this program's streams
  call('GetStartupInfoW'),
];

/** Starts the command line at rdx, and goes to `started` if that works. */
const TRY_TO_START = [
  '31 c9', //                  xor  ecx, ecx
  '45 31 c0', //               xor  r8d, r8d
  '45 31 c9', //               xor  r9d, r9d
  '48 c7 44 24 20 01000000', // mov [rsp+0x20], 1        inherit handles
  '48 89 4c 24 28', //         mov  [rsp+0x28], rcx      no flags
  '48 89 4c 24 30', //         mov  [rsp+0x30], rcx      the same environment
  '48 89 4c 24 38', //         mov  [rsp+0x38], rcx      the same folder
  '48 8d 05 <startup>', //     lea  rax, [startup]
  '48 89 44 24 40', //         mov  [rsp+0x40], rax
  '48 8d 05 <child>', //       lea  rax, [child]
  '48 89 44 24 48', //         mov  [rsp+0x48], rax
  call('CreateProcessW'),
  '85 c0', //                  test eax, eax
  '0f 85 <started>', //        jnz  started
];

const end = (complaint: Buffer): AssemblyLine[] => [
  'b9 f4ffffff', //            mov  ecx, STD_ERROR_HANDLE
  call('GetStdHandle'),
  '48 89 c1', //               mov  rcx, rax
  '48 8d 15 <complaint>', //   lea  rdx, [complaint]
  `41 b8 ${hex32(complaint.length)}`, // mov r8d, its length
  '4c 8d 0d <status>', //      lea  r9, [status]
  '48 c7 44 24 20 00000000', // mov [rsp+0x20], 0
  call('WriteFile'),
  'b9 7f000000', //            mov  ecx, 127
  call('ExitProcess'),
  { label: 'started' },
  '48 8b 0d <child>', //       mov  rcx, [child]
  '83 ca ff', //               or   edx, INFINITE
  call('WaitForSingleObject'),
  '48 8b 0d <child>', //       mov  rcx, [child]
  '48 8d 15 <status>', //      lea  rdx, [status]
  call('GetExitCodeProcess'),
  '8b 0d <status>', //         mov  ecx, [status]
  call('ExitProcess'),
];

function starter(middle: readonly AssemblyLine[], data: Record<string, Buffer>, problem: string): Buffer {
  const complaint = Buffer.from(`pgokit: ${problem}\r\n`);
  const common = { complaint, startup: Buffer.alloc(104), child: Buffer.alloc(24), status: Buffer.alloc(4) };
  return assemble([...BEGIN, ...middle, ...end(complaint)], { ...common, ...data });
}

/**
 * Runs `first`, or `second` if that cannot be started. The shim's own command line is passed in PGOKIT_CALL, because it
 * may already be as long as Windows allows.
 */
export const shimProgram = (first: string, second: string): Buffer =>
  starter(
    [
      call('GetCommandLineW'),
      '48 89 c2', //           mov  rdx, rax
      '48 8d 0d <variable>', // lea rcx, [variable]
      call('SetEnvironmentVariableW'),
      '48 8d 15 <first>', //   lea  rdx, [first]
      ...TRY_TO_START,
      '48 8d 15 <second>', //  lea  rdx, [second]
      ...TRY_TO_START,
    ],
    { variable: wide('PGOKIT_CALL'), first: wide(first), second: wide(second) },
    'this shim cannot find Node. Run pgokit once more, or configure the build again.',
  );

/** The name that a keeper has to be started under. The rest of its command line is the command. */
export const KEEPER_NAME = 'pgokit-keeper';

/** Runs a command in a job object, so that all of its descendants are killed when the keeper ends. */
export function keeperProgram(): Buffer {
  const [KILL_ON_JOB_CLOSE, BREAKAWAY_OK] = [0x2000, 0x800];
  const limits = Buffer.alloc(144);
  limits.writeUInt32LE(KILL_ON_JOB_CLOSE | BREAKAWAY_OK, 16);
  return starter(
    [
      '31 c9', //              xor  ecx, ecx
      '31 d2', //              xor  edx, edx
      call('CreateJobObjectW'),
      '48 89 c3', //           mov  rbx, rax
      '48 89 d9', //           mov  rcx, rbx
      'ba 09000000', //        mov  edx, JobObjectExtendedLimitInformation
      '4c 8d 05 <limits>', //  lea  r8, [limits]
      `41 b9 ${hex32(limits.length)}`, // mov r9d, their length
      call('SetInformationJobObject'),
      '48 89 d9', //           mov  rcx, rbx
      '48 83 ca ff', //        or   rdx, -1              this process
      call('AssignProcessToJobObject'),
      call('GetCommandLineW'),
      `48 8d 90 ${hex32(wide(KEEPER_NAME).length)}`, // lea rdx, [rax + the name and a space]
      ...TRY_TO_START,
    ],
    { limits },
    'the command cannot be started.',
  );
}
