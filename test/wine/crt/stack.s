# Touches each page of a frame of RAX bytes, in order, so that Windows grows the stack.
  .globl __chkstk
__chkstk:
  movq %rax, %r10
  movq %rsp, %r11
next_page:
  subq $4096, %r11
  testb %al, (%r11)
  subq $4096, %r10
  ja next_page
  ret
