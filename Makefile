.PHONY: types
# mypy cannot follow setuptools' package-dir, so it gets the namespace as a folder of links.
types:
	mkdir -p build/types/sonoset
	for package in schemas solvers generators cards trainers cli; do \
		ln -sfn ../../../$$package build/types/sonoset/$$package; done
	cd build/types && mypy --config-file ../../pyproject.toml -p sonoset
