store_sources = []
foreach layer : ['base', 'kv', 'row', 'catalog', 'event', 'read', 'table', 'ingest', 'query',
                 'sync', 'load', 'apply', 'transfer', 'care']
  subdir(layer)
endforeach
store_include = include_directories('.')
store_deps = [
  dependency('lmdb'), dependency('libcjson'), dependency('nettle'), dependency('zlib'),
  dependency('sqlite3'), dependency('libzstd'),
  dependency('threads'), cc.find_library('simdjson'),
  cc.find_library('cctz'), cc.find_library('csv'), cc.find_library('m'),
]
store_static = static_library('dwstore', store_sources, dependencies: store_deps,
  include_directories: [public_include, store_include], gnu_symbol_visibility: 'hidden')
store_dep = declare_dependency(link_with: store_static, dependencies: store_deps,
  include_directories: public_include)
