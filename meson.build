project(
  'drover', 'c',
  version: '0.2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDROVER_VERSION="@0@"'.format(meson.project_version()),
  # The oldest platform is Enterprise Linux 8.
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56',
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wformat=2',
  '-Wno-format-nonliteral',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wvla',
  '-fstack-protector-strong',
  '-ffunction-sections',
  '-fdata-sections',
  language: 'c',
)
add_project_link_arguments('-Wl,--gc-sections', '-Wl,-z,relro', language: 'c')
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif

# Loading these two takes longer than most commands run.
static = get_option('static_libraries')
glib = dependency('glib-2.0', version: '>=2.56', static: static, include_type: 'system')
protobuf = dependency('libprotobuf-c', static: static)
threads = dependency('threads')
libevent = dependency('libevent_core', version: '>=2.1')
openssl = dependency('openssl', version: '>=1.1.1')
sqlite = dependency('sqlite3')
libpq = dependency('libpq', version: '>=14', required: false, include_type: 'system')
hwloc = dependency('hwloc')
lua = dependency(
  'lua5.4', 'lua', version: '>=5.3', required: get_option('lua'), include_type: 'system',
)
pmix = dependency('pmix', version: '>=4.1', required: get_option('pmix'), include_type: 'system')

subdir('src')
subdir('packaging')
subdir('bench')
subdir('tests')
