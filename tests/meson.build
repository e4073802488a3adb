subdir('e2e')
subdir('fuzz')
subdir('bench')
# These run under sanitizers. With link-time optimisation each would compile the library anew.
if not get_option('b_lto')
  subdir('unit')
  subdir('threads')
endif
