# A GitHub Actions workflow whose four jobs each take a quarter of the hosts.
name: converge
on: workflow_dispatch
jobs:
  converge:
    # A runner that has errand and can reach the hosts.
    runs-on: self-hosted
    strategy:
      fail-fast: false
      matrix:
        slice: [1, 2, 3, 4]
    env:
      SLICE: ${{ matrix.slice }}
    steps:
      - uses: actions/checkout@v4
      - run: errand playbook -i hosts.ini site.yml --slice "$SLICE/4"
