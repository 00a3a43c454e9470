project(
  'hedgefs',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DFUSE_USE_VERSION=314',
  '-DHEDGEFS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-fstack-protector-strong',
  ),
  language: 'c',
)

top = include_directories('.')
event = dependency('libevent_core', version: '>=2.1')
fuse = dependency('fuse3', version: '>=3.10')
http_parser = cc.find_library('http_parser', has_headers: 'http_parser.h')
inih = dependency('inih')
json = dependency('json-c')
nettle = dependency('nettle')
seccomp = dependency('libseccomp')
threads = dependency('threads')
utf8proc = dependency('libutf8proc')
zlib = dependency('zlib')

# These two are loaded when they are needed.
parsers = [cc.find_library('dl', required: false)]
foreach name : ['expat', 'yaml-0.1']
  parsers += dependency(name).partial_dependency(compile_args: true, includes: true)
endforeach

subdir('policy')
subdir('fs')
subdir('mount-helper')
subdir('docs')
if get_option('tests').allowed()
  subdir('tests')
endif
