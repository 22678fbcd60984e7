; Unrolled rounds of a hash, all of it written by the preprocessor.
bits 32
%macro round 5
  %if %5 % 3 == 0
    xor %1, %2
  %elif %5 % 3 == 1
    and %1, %3
  %else
    or %1, [esi + (%5 & 15) * 4]
  %endif
  add %4, (%5 * 2654435761) & 0x7fffffff
  rol %4, %5 % 31 + 1
%endmacro
%macro block 4
  %rep 16
    round %1, %2, %3, %4, step
    %assign step step + 1
    %rotate 1
  %endrep
  jc %%skip
  inc edi
%%skip:
%endmacro
%assign step 0
%rep 500
  block eax, ebx, ecx, edx
%endrep
