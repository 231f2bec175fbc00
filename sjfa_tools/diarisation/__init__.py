"""Who speaks when: segment, embed, cluster, resegment."""
