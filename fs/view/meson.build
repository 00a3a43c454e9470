fs_sources += files('listing.c', 'view.c', 'walker.c')
