cli_sources = files('care.c', 'define.c', 'help.c', 'ingest.c', 'main.c', 'message.c',
                    'parse.c', 'query.c', 'serve.c', 'stream.c', 'table.c', 'upstream.c')
cli_args = ['-DLIBEXEC="@0@"'.format(libexec)]
if get_option('b_sanitize') != 'none'
  cli_args += '-DSANITIZED'
endif

# Much of a lookup's time is spent loading shared libraries. These come before their shared twins,
# which --as-needed then leaves out.
cli_archives = []
foreach name : ['lmdb', 'nettle', 'z', 'sqlite3', 'csv', 'zstd']
  cli_archives += cc.find_library(name, static: true, required: get_option('quick_start'))
endforeach

dwmanual = executable('dwmanual', 'help.c', 'manual.c', 'table.c', c_args: '-DTABLE_ONLY',
  include_directories: public_include)
custom_target('commands.md', output: 'commands.md', command: [dwmanual, 'markdown'], capture: true,
  build_by_default: true)
custom_target('man', output: 'man1', command: [dwmanual, 'man', '@OUTPUT@'], install: true,
  install_dir: get_option('mandir'))
custom_target('completion', input: 'completion.bash', output: 'dwctl', capture: true,
  command: [dwmanual, 'completion', '@INPUT@'], install: true,
  install_dir: get_option('datadir') / 'bash-completion/completions')
