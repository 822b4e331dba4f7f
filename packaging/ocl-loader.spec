# The private copy of the library must not satisfy other packages' need for a loader.
%global __provides_exclude_from ^%{_libdir}/%{name}/
%global __requires_exclude ^libOpenCL
%global beside PREFIX=%{_prefix} LIBDIR=%{_libdir}/%{name} PKGCONFIGDIR=%{_libdir}/%{name}/pkgconfig

Name:           ocl-loader
Version:        0.1.0
Release:        1%{?dist}
Summary:        OpenCL loader that survives broken drivers and explains them
# ocl-loader is MIT OR Apache-2.0. The rest comes from the crates that are linked in.
License:        (MIT OR Apache-2.0) AND MIT AND ISC
# `make rpm` creates both.
Source0:        %{name}-%{version}.tar.gz
Source1:        %{name}-%{version}-vendor.tar.gz
ExclusiveArch:  x86_64 aarch64 %{ix86}

BuildRequires:  cargo
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  rust >= 1.85

%global common_description %{expand:
This loader tries each OpenCL driver in a helper process, leaves out those that
crash or hang, and says why each missing one is missing.}

%description %{common_description}

This package has the command and a private copy of the library. It changes
nothing for other programs until they are started through it.

%package        system
Summary:        The system's OpenCL loader, from %{name}
Conflicts:      ocl-icd
Conflicts:      OpenCL-ICD-Loader

%description    system %{common_description}

This package takes the place of the system's OpenCL loader.

%package        devel
Summary:        Development files for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       opencl-headers

%description    devel %{common_description}

This package has the header through which a program fetches the report.

%prep
%autosetup -a 1
mkdir -p .cargo
cat >> .cargo/config.toml << END
[source.crates-io]
replace-with = "vendor"
[source.vendor]
directory = "vendor"
END

%build
# With debuginfo packages rpm does the stripping. Without them nothing would.
export RUSTFLAGS="%{?build_rustflags}%{!?_enable_debug_packages: -Cstrip=symbols}"
%make_build all system-library %{beside}

%install
%make_install %{beside}
make install-system-library DESTDIR=%{buildroot} LIBDIR=%{_libdir}

%check
# The test suite needs root, real drivers and the network.
%{buildroot}%{_bindir}/%{name} run -- printenv LD_PRELOAD | grep -F %{buildroot}

%files
%license LICENSE-APACHE LICENSE-MIT
%doc README.md docs/*.md
%{_bindir}/%{name}
%dir %{_libdir}/%{name}
# The link without a version is how a preloaded library catches dlopen("libOpenCL.so").
%{_libdir}/%{name}/libOpenCL.so*
%{_mandir}/man1/%{name}.1*
%{_mandir}/man7/%{name}.7*
%{_datadir}/bash-completion/
%{_datadir}/fish/
%{_datadir}/zsh/

%files system
%license LICENSE-APACHE LICENSE-MIT
%doc docs/install.md
%{_libdir}/libOpenCL.so.1{,.0.0}

%files devel
%{_includedir}/ocl_loader.h
%{_libdir}/%{name}/pkgconfig/

%changelog
* Sat Jan 02 2027 The ocl-loader contributors <maintainers@users.noreply.oclloader.example> - 0.1.0-1
- First release
